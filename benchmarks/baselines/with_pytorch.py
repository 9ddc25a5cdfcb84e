"""The cases of peers.py in PyTorch."""
from functools import partial

import torch
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.nn.functional import scaled_dot_product_attention


def attention(backend, *shape, is_causal=False):
    q, k, v = (torch.rand(3, *shape, device="cuda") * 2 - 1).bfloat16()

    def run():
        with sdpa_kernel(backend):
            return scaled_dot_product_attention(q, k, v, is_causal=is_causal)

    weights = torch.softmax(k[0, 0].double() @ q[0, 0, -1].double() / shape[-1] ** 0.5, 0)
    torch.testing.assert_close(run()[0, 0, -1].double(), weights @ v[0, 0].double(), atol=5e-4, rtol=0)
    return [run]


# cuDNN is PyTorch's default on Hopper.
cudnn_attention = partial(attention, SDPBackend.CUDNN_ATTENTION)
flash_attention = partial(attention, SDPBackend.FLASH_ATTENTION)
cudnn_causal_attention = partial(cudnn_attention, is_causal=True)
flash_causal_attention = partial(flash_attention, is_causal=True)
