"""The PTX and the ctypes declarations, against NVIDIA's own assembler and header, and on a PTX interpreter."""

import ctypes
import operator
import re
import struct
import subprocess
from fractions import Fraction

import pytest
from ansible_collections.accel.k8s.plugins.module_utils._vendors.nvidia.cuda import api, kernels
from lab.hardware.cuda_stub import compile_stub

SCALAR_TYPES = {
    **dict.fromkeys(("int", "CUdevice", "CUresult", "CUdevice_attribute"), ctypes.c_int),
    **dict.fromkeys(("CUcontext", "CUmodule", "CUfunction", "CUevent", "CUstream", "void*"), ctypes.c_void_p),
    "unsignedint": ctypes.c_uint,
    "size_t": ctypes.c_size_t,
    "float": ctypes.c_float,
    "CUdeviceptr": ctypes.c_uint64,
    "char*": ctypes.c_char_p,
}
BUFFER_ADDRESS, RESULT_ADDRESS, BLOCK_COUNT, BLOCK_SIZE = 64, 0, 2, 3


@pytest.mark.parametrize("architecture", ["sm_50", "sm_75", "sm_90", "sm_120"])
def test_ptx_assembles_without_warning(find_cuda_file, tmp_path, architecture):
    ptxas = find_cuda_file("bin/ptxas")
    if f"'{architecture.replace('sm', 'compute')}'" not in subprocess.check_output([ptxas, "--help"], text=True):
        pytest.skip(f"this ptxas does not support {architecture}")
    (tmp_path / "kernels.ptx").write_text(kernels.PTX)
    command = [
        ptxas,
        f"--gpu-name={architecture}",
        "--warning-as-error",
        "--warn-on-spills",
        "kernels.ptx",
        "-o",
        "cubin",
    ]
    subprocess.run(command, cwd=tmp_path, check=True)
    assert all(name.encode() in (tmp_path / "cubin").read_bytes() for name in kernels.KERNEL_NAMES)


def parse_parameter_type(declaration):
    name = re.sub(r"\bconst\b|\w+$|\s", "", declaration.strip())
    return SCALAR_TYPES.get(name) or ctypes.POINTER(SCALAR_TYPES[name[:-1]])


def test_signatures_and_constants_match_header(find_cuda_file, stub_library, tmp_path):
    header = find_cuda_file("include/cuda.h")
    text = subprocess.check_output(["gcc", "-E", "-P", header], text=True)
    # CUDA 12.8 added a second version, and the driver still exports the first.
    text = text.replace("cuEventElapsedTime_v2", "cuEventElapsedTime")
    for name, parameter_types in api.SIGNATURES.items():
        parameters = re.search(rf"CUresult +{name}\(([^)]*)\);", text)[1]
        assert parameter_types == tuple(
            parse_parameter_type(item) for item in parameters.split(",") if item != "void"
        ), name
    constants = {name: value for name, value in vars(api).items() if name.startswith(("CU_", "CUDA_"))}
    assert constants == {name: int(re.search(rf"\b{name} *= *(\d+)", text)[1]) for name in constants}
    compile_stub(tmp_path / "checked.so", "-DCHECK_HEADER", f"-I{header.parent}", "-Werror")


def decode_float(bits):
    return Fraction(struct.unpack("<f", struct.pack("<I", bits))[0])


def compute_fma(*operands):
    """Round once, from the exact result."""
    first, second, addend = map(decode_float, operands)
    exact = first * second + addend
    nearest = struct.unpack("<I", struct.pack("<f", exact))[0]
    candidates = [bits for bits in (nearest - 1, nearest, nearest + 1) if bits >= 0]
    return min(candidates, key=lambda bits: (abs(decode_float(bits) - exact), bits & 1))


OPERATIONS = {
    **dict.fromkeys(("mov", "cvt", "cvta"), lambda value: value),
    **{name: getattr(operator, name) for name in ("add", "sub", "mul", "xor", "ge", "lt", "eq")},
    "and": operator.and_,
    "or": operator.or_,
    "mad": lambda first, second, addend: first * second + addend,
    "fma": compute_fma,
}


def run_thread(lines, registers, memory):
    """Interpret the subset of PTX that the kernels use."""

    def evaluate(operand):
        if operand.startswith("["):
            return sum(map(evaluate, operand[1:-1].split("+")))
        return registers[operand] if operand in registers else int(operand.replace("0f", "0x", 1), 0)

    index = 0
    while (line := lines[index]) != "ret":
        index += 1
        if line.endswith(":") or (line.startswith("@%p") and not registers["%p"]):
            continue
        opcode, *operands = re.findall(r"[^\s,{}]+", line.removeprefix("@%p"))
        name, *modifiers = opcode.split(".")
        size = (
            8
            if "wide" in modifiers or (modifiers[:1] if name == "cvt" else modifiers[-1:]) in (["u64"], ["b64"])
            else 4
        )
        if name == "bra":
            index = lines.index(f"{operands[0]}:")
        elif opcode.startswith("ld.param"):
            registers[operands[0]] = evaluate(operands[1])
        elif name == "ld":
            address = evaluate(operands[-1])
            for position, register in enumerate(operands[:-1]):
                registers[register] = struct.unpack_from(
                    "<Q" if size == 8 else "<I", memory, address + position * size
                )[0]
        elif name in ("st", "red"):
            address, value = map(evaluate, operands)
            if name == "red":
                value = OPERATIONS[modifiers[1]](struct.unpack_from("<Q", memory, address)[0], value)
            struct.pack_into("<Q", memory, address, value)
        else:
            value = OPERATIONS[modifiers[0] if name == "setp" else name](*map(evaluate, operands[1:]))
            registers[operands[0]] = value % (1 << 8 * size)


def interpret_kernel(name, memory, count, seed):
    """Run all threads of the kernel, and return its result words."""
    body = re.search(rf"\.entry {name}\(.*?\n{{\n(.*?)\n}}\n", kernels.PTX, re.DOTALL)[1]
    lines = [line.strip(" ;") for line in body.splitlines() if line.strip() and ".reg" not in line]
    memory[RESULT_ADDRESS : RESULT_ADDRESS + 16] = bytes(16)
    for thread in range(BLOCK_COUNT * BLOCK_SIZE):
        registers = {
            "%ctaid.x": thread // BLOCK_SIZE,
            "%tid.x": thread % BLOCK_SIZE,
            "%ntid.x": BLOCK_SIZE,
            "%nctaid.x": BLOCK_COUNT,
        }
        run_thread(
            lines,
            {**registers, "buffer": BUFFER_ADDRESS, "count": count, "seed": seed, "result": RESULT_ADDRESS},
            memory,
        )
    return struct.unpack_from("<2Q", memory, RESULT_ADDRESS)


def test_pattern_kernels_cover_buffer_and_count_flipped_bits():
    memory, seed = bytearray(BUFFER_ADDRESS + 21 * 8), 0xF0F0 << 40
    interpret_kernel("write_pattern", memory, 20, seed)
    expected_words = [(index * kernels.PATTERN_MULTIPLIER % 2**64) ^ seed for index in range(20)]
    assert list(struct.unpack_from("<21Q", memory, BUFFER_ADDRESS)) == [*expected_words, 0]
    assert interpret_kernel("check_pattern", memory, 20, seed) == (0, 0)
    memory[BUFFER_ADDRESS] ^= 1
    memory[BUFFER_ADDRESS + 19 * 8 + 7] ^= 0x80
    assert interpret_kernel("check_pattern", memory, 20, seed) == (2, 1 << 63 | 1)


def test_arithmetic_kernel_agrees_with_host_reference():
    memory = bytearray(BUFFER_ADDRESS) + kernels.build_cases()
    memory[BUFFER_ADDRESS + 2 * kernels.CASE_FORMAT.size + 16] ^= 4
    assert interpret_kernel("check_arithmetic", memory, 1, 0) == (1, 4)
