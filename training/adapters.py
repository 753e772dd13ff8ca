"""LoRA (Hu et al., 2021): a pretrained transformer stays frozen under small adapters, which lets one card train it."""

from copy import deepcopy

from ..models.transformer import Transformer, is_control

_ADAPTED = r"blocks\.\d+\.((attention|text)\.(query|key|value|out)|feed_forward\.[02])"


def with_adapters(model: Transformer, rank: int | None) -> Transformer:
    """In place. They add nothing at first. The control modules are new, and so are trained in full."""
    if rank is None:
        return model
    from peft import LoraConfig, inject_adapter_in_model

    inject_adapter_in_model(LoraConfig(r=rank, lora_alpha=rank, target_modules=_ADAPTED), model)
    for name, parameter in model.named_parameters():
        if is_control(name):
            parameter.requires_grad_()
    return model


def merged(model: Transformer) -> Transformer:
    """In place: a plain transformer that computes the same."""
    for name, layer in list(model.named_modules()):
        if hasattr(layer, "get_base_layer"):
            layer.merge()
            model.set_submodule(name, layer.get_base_layer())
    return model


def sharing_frozen(model: Transformer) -> Transformer:
    """A copy that has only what is trained to itself."""
    return deepcopy(model, {id(weight): weight for weight in model.parameters() if not weight.requires_grad})
