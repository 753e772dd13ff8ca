"""The two ways to reach a vision-language model: transformers in this process, or an OpenAI-compatible endpoint."""

import base64
import io
import os
from typing import Any

import torch
from PIL import Image

from ...episodes.errors import WanToFightError
from .vision import Ask

KEY_VARIABLE = "WANTOFIGHT_JUDGE_KEY"
_ANSWER_TOKENS, _RETRIES, _TIMEOUT_SECONDS = 24, 4, 120


def local_model(name: str, device: torch.device) -> Ask:
    import transformers

    library: Any = transformers
    try:
        processor = library.AutoProcessor.from_pretrained(name)
        model = library.AutoModelForImageTextToText.from_pretrained(
            name, use_safetensors=True, dtype=torch.float32 if device.type == "cpu" else "auto"
        ).to(device)
    except (ImportError, OSError, ValueError) as error:
        raise WanToFightError(
            f"The judge {name!r} could not be downloaded or read: {str(error).strip().splitlines()[0]} "
            "Set judge.model to a vision-language model on the Hugging Face Hub or in a folder."
        ) from None
    # The sheet is no larger than one tile, and SmolVLM's kind would cut it into 17.
    processor.image_processor.do_image_splitting = False

    @torch.inference_mode()
    def ask(picture: bytes, question: str) -> str:
        content = [{"type": "image", "image": Image.open(io.BytesIO(picture))}, {"type": "text", "text": question}]
        inputs = processor.apply_chat_template(
            [{"role": "user", "content": content}],
            add_generation_prompt=True,
            tokenize=True,
            return_dict=True,
            return_tensors="pt",
        ).to(device, dtype=model.dtype)
        tokens = model.generate(**inputs, max_new_tokens=_ANSWER_TOKENS, do_sample=False)
        return str(processor.decode(tokens[0, inputs["input_ids"].shape[1] :], skip_special_tokens=True))

    return ask


def endpoint(address: str, name: str) -> Ask:
    import openai

    # Never OPENAI_API_KEY: that key must not go to whichever server is named here.
    key = os.environ.get(KEY_VARIABLE) or "none"
    client = openai.OpenAI(base_url=address, api_key=key, max_retries=_RETRIES, timeout=_TIMEOUT_SECONDS)

    def failure(cause: str) -> WanToFightError:
        return WanToFightError(
            f"The judge at {address} {cause}. Check judge.endpoint, judge.model and {KEY_VARIABLE}, and run again. "
            "Its answers so far are kept."
        )

    def ask(picture: bytes, question: str) -> str:
        url = f"data:image/png;base64,{base64.b64encode(picture).decode()}"
        try:
            reply = client.chat.completions.create(
                model=name,
                messages=[
                    {
                        "role": "user",
                        "content": [
                            {"type": "image_url", "image_url": {"url": url}},
                            {"type": "text", "text": question},
                        ],
                    }
                ],
            )
            return str(reply.choices[0].message.content or "")
        except openai.APIStatusError as error:
            # Not the body, in which a server may repeat the key.
            raise failure(f"replied with HTTP {error.status_code}") from None
        except openai.APIConnectionError:
            raise failure("could not be reached") from None
        except (AttributeError, LookupError, TypeError, ValueError):
            raise failure("did not reply with a chat completion") from None

    return ask
