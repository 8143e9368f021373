"""The burn-in's kernels as PTX, which the driver compiles, and the host's reference for the arithmetic kernel.

Every parameter is 64 bits wide. `result` points to two 64-bit words: the number of mismatches, and the OR of the
bits that differed.
"""

from __future__ import annotations

import struct
from ctypes import c_float

PATTERN_MULTIPLIER = 0x9E3779B97F4A7C15
"""Word i of a buffer is (i * PATTERN_MULTIPLIER) ^ seed. The value is odd, so no two words are equal."""
CASE_COUNT = 64
CASE_FORMAT = struct.Struct("<4fI12x")
"""Four initial values, and the expected checksum."""
STEP_COUNT = 256
CHAIN_COUNT = 4
FLOPS_PER_ROUND = 2 * STEP_COUNT * CHAIN_COUNT
ADDEND = -1.9375
"""The map x * x + ADDEND is chaotic and stays within [-2, 2], so it amplifies an error of one bit."""
CHECKSUM_MULTIPLIER = 31

_ADDEND_LITERAL = f"0f{struct.pack('>f', ADDEND).hex().upper()}"
_PROLOGUE = """
    .reg .pred %p;
    .reg .u32 %block, %width, %thread, %blocks;
    .reg .u64 %index, %stride, %offset, %base, %address, %count, %seed;
    mov.u32 %block, %ctaid.x;
    mov.u32 %width, %ntid.x;
    mov.u32 %thread, %tid.x;
    mov.u32 %blocks, %nctaid.x;
    cvt.u64.u32 %index, %thread;
    mad.wide.u32 %index, %block, %width, %index;
    mul.wide.u32 %stride, %blocks, %width;
    ld.param.u64 %base, [buffer];
    cvta.to.global.u64 %base, %base;
    ld.param.u64 %count, [count];
    ld.param.u64 %seed, [seed];
"""
_NEXT_WORD = f"""
    setp.ge.u64 %p, %index, %count;
    @%p bra DONE;
    mul.lo.u64 %expected, %index, {PATTERN_MULTIPLIER:#x};
    xor.b64 %expected, %expected, %seed;
    mad.lo.u64 %address, %index, 8, %base;
    add.u64 %index, %index, %stride;
"""
_RECORD_DIFFERENCE = """
    setp.eq.u64 %p, %difference, 0;
    @%p bra LOOP;
    ld.param.u64 %address, [result];
    cvta.to.global.u64 %address, %address;
    red.global.add.u64 [%address], 1;
    red.global.or.b64 [%address+8], %difference;
    bra LOOP;
"""
_STEP = "".join(f"    fma.rn.f32 %x{chain}, %x{chain}, %x{chain}, {_ADDEND_LITERAL};\n" for chain in range(CHAIN_COUNT))
_UNROLLED_STEP_COUNT = 16
_UPDATE_CHECKSUM = "".join(
    f"    mov.b32 %bits, %x{chain};\n    mad.lo.u32 %checksum, %checksum, {CHECKSUM_MULTIPLIER}, %bits;\n"
    for chain in range(CHAIN_COUNT)
)
KERNEL_NAMES = ("write_pattern", "check_pattern", "check_arithmetic")
PTX = f"""\
.version 6.0
.target sm_50
.address_size 64

// Writes `count` words.
.visible .entry write_pattern(.param .u64 buffer, .param .u64 count, .param .u64 seed, .param .u64 result)
{{
    .reg .u64 %expected;
{_PROLOGUE}
LOOP:
{_NEXT_WORD}
    st.global.u64 [%address], %expected;
    bra LOOP;
DONE:
    ret;
}}

// Compares `count` words with the pattern.
.visible .entry check_pattern(.param .u64 buffer, .param .u64 count, .param .u64 seed, .param .u64 result)
{{
    .reg .u64 %expected, %difference;
{_PROLOGUE}
LOOP:
{_NEXT_WORD}
    ld.global.u64 %difference, [%address];
    xor.b64 %difference, %difference, %expected;
{_RECORD_DIFFERENCE}
DONE:
    ret;
}}

// Each thread computes `count` of the cases in `buffer`, and compares each checksum XOR `seed` with the host's.
.visible .entry check_arithmetic(.param .u64 buffer, .param .u64 count, .param .u64 seed, .param .u64 result)
{{
    .reg .f32 %x<{CHAIN_COUNT}>;
    .reg .u32 %step, %bits, %checksum;
    .reg .u64 %difference;
{_PROLOGUE}
LOOP:
    setp.eq.u64 %p, %count, 0;
    @%p bra DONE;
    sub.u64 %count, %count, 1;
    add.u64 %offset, %index, %count;
    and.b64 %offset, %offset, {CASE_COUNT - 1};
    mad.lo.u64 %address, %offset, {CASE_FORMAT.size}, %base;
    ld.global.v4.f32 {{%x0, %x1, %x2, %x3}}, [%address];
    mov.u32 %checksum, 0;
    mov.u32 %step, 0;
STEP:
{_STEP * _UNROLLED_STEP_COUNT}{_UPDATE_CHECKSUM}
    add.u32 %step, %step, {_UNROLLED_STEP_COUNT};
    setp.lt.u32 %p, %step, {STEP_COUNT};
    @%p bra STEP;
    ld.global.u32 %bits, [%address+16];
    xor.b32 %bits, %bits, %checksum;
    cvt.u64.u32 %difference, %bits;
    xor.b64 %difference, %difference, %seed;
{_RECORD_DIFFERENCE}
DONE:
    ret;
}}
"""


def build_cases() -> bytes:
    """Return the input of `check_arithmetic`. The host computes the checksums, so a card is never its own reference."""
    cases = []
    for case_index in range(CASE_COUNT):
        initial_values = [c_float((case_index * CHAIN_COUNT + chain + 1) / 137).value for chain in range(CHAIN_COUNT)]
        cases.append(CASE_FORMAT.pack(*initial_values, _compute_checksum(initial_values)))
    return b"".join(cases)


def _compute_checksum(values: list[float]) -> int:
    checksum = 0
    for step in range(1, STEP_COUNT + 1):
        # The product of two floats is exact in a double, so this rounds as a fused multiply-add does.
        values = [c_float(value * value + ADDEND).value for value in values]
        if step % _UNROLLED_STEP_COUNT == 0:
            for bits in struct.unpack("<4I", struct.pack("<4f", *values)):
                checksum = (checksum * CHECKSUM_MULTIPLIER + bits) & 0xFFFFFFFF
    return checksum
