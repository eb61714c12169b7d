"""SAM 2.1 and SigLIP 2 behind NumPy interfaces. This is the only module of the judge that imports torch."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from transformers import AutoModel, AutoTokenizer, Sam2Config, Sam2Model, logging

type FloatArray = NDArray[np.float32]
type Pixels = NDArray[np.uint8]  #: `input_size` x `input_size` x RGB

TEXT_TOKENS = 64  #: SigLIP's training length; other padding gives other embeddings
TEXT_BATCH_SIZE = 32  #: Larger batches are faster on a GPU, but use more memory.

_SAM_MEAN, _SAM_STD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)
_SIGLIP_MEAN = _SIGLIP_STD = (0.5, 0.5, 0.5)


def select_device() -> torch.device:
    """Return the accelerator if one is available, else the CPU."""
    return torch.accelerator.current_accelerator(check_available=True) or torch.device("cpu")


def select_dtype(device: torch.device) -> torch.dtype:
    """Return bfloat16 if `device` computes it natively, else float32: emulation is slower than float32."""
    if device.type == "cuda":
        is_native = torch.cuda.is_bf16_supported(including_emulation=False)
    else:
        is_native = device.type == "cpu" and torch.cpu.get_capabilities().get("avx512_bf16", False)
    return torch.bfloat16 if is_native else torch.float32


class SamSegmenter:
    """Predicts masks from prompts. Prompt coordinates are fractions of the embedded image's sides."""

    def __init__(self, model: Any, device: torch.device, dtype: torch.dtype) -> None:
        self._model, self._device, self._dtype = model.eval().to(device), device, dtype
        self.input_size: int = model.config.prompt_encoder_config.image_size

    @torch.inference_mode()
    def embed_image(self, pixels: Pixels) -> Any:
        batch = _normalize_pixels(pixels, _SAM_MEAN, _SAM_STD).to(self._device)
        # The decoder stays in float32: bfloat16 would round prompt coordinates by up to a pixel.
        with torch.autocast(self._device.type, torch.bfloat16, enabled=self._dtype == torch.bfloat16):
            return [level.float() for level in self._model.get_image_embeddings(batch)]

    def predict_from_boxes(self, embedding: Any, corners: NDArray) -> tuple[FloatArray, FloatArray]:
        """Return mask logits (n x side x side) and predicted IoUs (n) for `corners` (n x 4)."""
        return self._predict_masks(embedding, input_boxes=self._scale_prompt(corners), multimask_output=False)

    def predict_from_point(self, embedding: Any, point: NDArray) -> tuple[FloatArray, FloatArray]:
        """Return the logits and predicted IoUs of SAM's three candidate masks for `point`."""
        points = self._scale_prompt(point.reshape(1, 1, 2))
        return self._predict_masks(embedding, input_points=points, multimask_output=True)

    def _scale_prompt(self, fractions: NDArray) -> torch.Tensor:
        return torch.tensor(fractions[None] * self.input_size, dtype=torch.float32, device=self._device)

    @torch.inference_mode()
    def _predict_masks(self, embedding: Any, **prompt: object) -> tuple[FloatArray, FloatArray]:
        output = self._model(image_embeddings=embedding, **prompt)
        return output.pred_masks.flatten(0, 2).cpu().numpy(), output.iou_scores.flatten().cpu().numpy()


class SiglipEncoder:
    """Embeds images and texts as unit vectors."""

    def __init__(self, model: Any, tokenizer: Any, device: torch.device, dtype: torch.dtype) -> None:
        self._model, self._tokenizer = model.eval().to(device, dtype), tokenizer
        self.input_size: int = model.config.vision_config.image_size

    @torch.inference_mode()
    def embed_image(self, pixels: Pixels) -> FloatArray:
        batch = _normalize_pixels(pixels, _SIGLIP_MEAN, _SIGLIP_STD)
        output = self._model.get_image_features(pixel_values=batch.to(self._model.device, self._model.dtype))
        return _normalize_rows(output.pooler_output)[0]

    @torch.inference_mode()
    def embed_texts(self, texts: Sequence[str]) -> FloatArray:
        tokens = self._tokenizer(
            list(texts), padding="max_length", max_length=TEXT_TOKENS, truncation=True, return_tensors="pt"
        )
        batches = tokens["input_ids"].to(self._model.device).split(TEXT_BATCH_SIZE)
        outputs = [self._model.get_text_features(input_ids=batch).pooler_output for batch in batches]
        return _normalize_rows(torch.cat(outputs))


def set_input_size(config: Sam2Config, input_size: int) -> Sam2Config:
    """Return `config`, changed to take images of `input_size` pixels a side, a multiple of 32."""
    config.prompt_encoder_config.image_size = input_size
    config.vision_config.backbone_feature_sizes = [[input_size // stride] * 2 for stride in (4, 8, 16)]
    return config


@contextmanager
def suppress_warnings() -> Iterator[None]:
    """Hide harmless warnings: SAM's config names the video model, and SigLIP's has unused token ids."""
    verbosity = logging.get_verbosity()
    logging.set_verbosity_error()
    try:
        yield
    finally:
        logging.set_verbosity(verbosity)


@suppress_warnings()
def load_segmenter(name: str, input_size: int, device: torch.device, dtype: torch.dtype) -> SamSegmenter:
    config = set_input_size(Sam2Config.from_pretrained(name), input_size)
    return SamSegmenter(Sam2Model.from_pretrained(name, config=config), device, dtype)


@suppress_warnings()
def load_encoder(name: str, device: torch.device, dtype: torch.dtype) -> SiglipEncoder:
    return SiglipEncoder(AutoModel.from_pretrained(name), AutoTokenizer.from_pretrained(name), device, dtype)


def _normalize_pixels(pixels: Pixels, mean: Sequence[float], std: Sequence[float]) -> torch.Tensor:
    """Return `pixels` as a standardized batch of one."""
    scaled = (pixels / 255 - np.array(mean)) / np.array(std)
    return torch.from_numpy(scaled.astype(np.float32)).permute(2, 0, 1)[None]


def _normalize_rows(vectors: torch.Tensor) -> FloatArray:
    return torch.nn.functional.normalize(vectors.float(), dim=1).cpu().numpy()
