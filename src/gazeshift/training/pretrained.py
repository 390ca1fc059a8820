"""ImageNet weights for a ResNet-18 encoder."""

from pathlib import Path

from huggingface_hub import hf_hub_download
from torch import nn

from gazeshift.errors import ModelError
from gazeshift.training.weights import read_tensors

_REMEDY = "Set the recipe's pretrained to a .safetensors file with the weights of torchvision's resnet18."


def load_pretrained(resnet: nn.Module, name: str) -> None:
    """`name` is a .safetensors file, or a model on the Hugging Face hub."""
    try:
        path = Path(name if name.endswith(".safetensors") else hf_hub_download(name, "model.safetensors"))
    except Exception as error:  # The hub's and its HTTP client's errors share no other base.
        raise ModelError(f"{name} cannot be downloaded from the Hugging Face hub. {_REMEDY}") from error
    tensors, _ = read_tensors(path, _REMEDY)
    try:
        resnet.load_state_dict({key: value for key, value in tensors.items() if not key.startswith("fc.")})
    except RuntimeError as error:
        raise ModelError(f"{name} holds another network. {_REMEDY}") from error
