import torch
from liger_kernel.transformers import functional as liger


def learnt(*shape):
    return torch.randn(shape, requires_grad=True)


def log_probabilities():
    return torch.randn(4, 8).log_softmax(1).requires_grad_()


def calls():
    labels, probabilities = torch.tensor([1, 0, 5, 2]), torch.randn(4, 8).softmax(1)
    yield liger.liger_cross_entropy, (learnt(4, 8), labels)
    yield liger.liger_cross_entropy, (learnt(4, 8), labels, torch.rand(8) + 0.5)
    yield liger.liger_cross_entropy, (learnt(4, 8), labels), {"reduction": "none"}
    yield liger.liger_fused_linear_cross_entropy, (learnt(4, 6), learnt(8, 6), labels, learnt(8))
    yield liger.liger_jsd, (log_probabilities(), probabilities.log(), labels)
    yield liger.liger_kl_div, (log_probabilities(), probabilities), {"reduction": "batchmean"}
    yield liger.liger_kl_div, (log_probabilities(), probabilities), {"reduction": "none"}
    yield liger.liger_tvd, (probabilities.flip(0).requires_grad_(), probabilities, labels)
    for fn in (liger.liger_geglu, liger.liger_swiglu):
        yield fn, (learnt(2, 3, 8), learnt(2, 3, 8))
    for fn in (liger.liger_softmax, liger.liger_sparsemax, liger.liger_relu_squared):
        yield fn, (learnt(4, 8),)
    yield liger.liger_sparsemax, (learnt(3, 4, 2), 1)
    yield liger.liger_rms_norm, (learnt(4, 8), learnt(8), 1e-6)
    yield liger.liger_rms_norm, (learnt(2, 3, 8), learnt(8), 1e-6, 1.0, "gemma", False)
    yield liger.liger_fused_add_rms_norm, (learnt(4, 8), learnt(4, 8), learnt(8), 1e-6)
    yield liger.liger_layer_norm, (learnt(4, 8), learnt(8), learnt(8), 1e-6)
    yield liger.liger_group_norm, (learnt(2, 4, 6), learnt(4), learnt(4), 4, 2, 1e-6)
    yield liger.liger_poly_norm, (learnt(4, 8), learnt(3), learnt())
    yield liger.liger_dyt, (learnt(4, 8), learnt(1), learnt(8), learnt(8))
    angles = torch.randn(1, 3, 4).repeat(1, 1, 2)
    yield liger.liger_rope, (learnt(1, 2, 3, 8), learnt(1, 2, 3, 8), angles.cos(), angles.sin())
    angles = torch.randn(3, 1, 3, 4).repeat(1, 1, 1, 2)
    heads = learnt(1, 2, 3, 8), learnt(1, 2, 3, 8)
    yield liger.liger_qwen2vl_mrope, (*heads, angles.cos(), angles.sin(), [1, 1, 2])
