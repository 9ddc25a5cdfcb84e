"""The cases of peers.py in PyTorch."""
import torch
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.nn.functional import scaled_dot_product_attention


def attention(*shape, is_causal=False):
    q, k, v = (torch.rand(3, *shape, device="cuda") * 2 - 1).bfloat16()

    def run():
        with sdpa_kernel(SDPBackend.FLASH_ATTENTION):
            return scaled_dot_product_attention(q, k, v, is_causal=is_causal)

    weights = torch.softmax(k[0, 0].double() @ q[0, 0, -1].double() / shape[-1] ** 0.5, 0)
    torch.testing.assert_close(run()[0, 0, -1].double(), weights @ v[0, 0].double(), atol=5e-4, rtol=0)
    return [run]


def causal_attention(*shape):
    return attention(*shape, is_causal=True)
