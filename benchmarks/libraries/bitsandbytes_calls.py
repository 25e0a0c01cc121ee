import torch
from bitsandbytes import functional as bnb
from torch import rand, randn

ops = torch.ops.bitsandbytes


def int8(*shape):
    return torch.randint(-127, 128, shape, dtype=torch.int8)


def uint8(*shape):
    return torch.randint(0, 256, shape, dtype=torch.uint8)


def calls():
    code, block = bnb.create_dynamic_map(), {"blocksize": 64}
    yield bnb.quantize_blockwise, (randn(4, 64), code), block
    yield bnb.quantize_blockwise, (randn(4, 64).bfloat16(),), block
    yield bnb.dequantize_blockwise, (uint8(4, 64), None, rand(4) + 1, code), block
    for kind in ("nf4", "fp4"):
        yield bnb.quantize_4bit, (randn(4, 64),), {"quant_type": kind, **block}
        yield ops.dequantize_4bit, (uint8(128, 1), rand(4) + 1, 64, kind, [4, 64], torch.float32)
    yield ops.quantize_4bit, (randn(4, 64), 64, "nf4", torch.uint8)
    yield ops.quantize_blockwise, (randn(4, 64), code, 64)
    yield ops.dequantize_blockwise, (uint8(4, 64), rand(4) + 1, code, 64, torch.float32)
    yield bnb.int8_vectorwise_quant, (randn(4, 16).half(),)
    yield bnb.int8_vectorwise_dequant, (int8(4, 16), rand(4) + 1)
    yield bnb.int8_linear_matmul, (int8(4, 16), int8(8, 16))
    yield ops.int8_linear_matmul, (int8(4, 16), int8(8, 16))
    yield ops.int8_vectorwise_quant, (randn(4, 16).half(),)
    yield bnb.int8_mm_dequant, (int8(4, 8).int() * 100, rand(4) + 1, rand(8) + 1)
    yield ops.int8_scaled_mm, (int8(4, 16), int8(8, 16), rand(4) + 1, rand(8) + 1)
    for name, second in (("adam", rand(4, 8)), ("lion", None), ("momentum", None)):
        first = name, randn(4, 8), randn(4, 8), randn(4, 8)
        yield bnb.optimizer_update_32bit, (*first, 0.9, 1e-8, 2, 0.1, second, 0.99)
    state = uint8(4, 64), uint8(4, 64), 0.9, 0.99, 0.0, 0.0, 1e-8, 2, 0.1
    maps = code, bnb.create_dynamic_map(signed=False), rand(1) + 1, rand(1) + 1
    yield bnb.optimizer_update_8bit_blockwise, ("adam", randn(4, 64), randn(4, 64), *state, *maps)
