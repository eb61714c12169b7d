"""SigLIP 2 as a zero-shot judge of class names."""

import threading
from collections.abc import Sequence
from functools import lru_cache

import msgspec
import numpy as np
from numpy.typing import NDArray

from visverify import images
from visverify.exceptions import UserError
from visverify.judging.judges.base import Judge, Options, require_extra
from visverify.judging.questions import Answer, Request
from visverify.judging.replies import Reply, summarize_error

DEFAULT_MODEL = "google/siglip2-base-patch16-224"
TEMPLATE = "this is a photo of {}."
TEXT_TOKENS = 64  #: the length that the model was trained on; other padding gives other embeddings
TEXT_BATCH = 32


class Siglip(Judge):
    tasks = ("classification",)  # It cannot see how a shape fits, and it would read the class tag.
    compares_classes = True

    def __init__(self, name: str, options: Options, model: str) -> None:
        super().__init__(name, options, TEMPLATE)
        if not options.dry_run:
            self._encoder = Encoder(model or DEFAULT_MODEL)
        self._lock = threading.Lock()

    def send_request(self, request: Request) -> Reply:
        answers: dict[str, Answer] = {}
        with self._lock:
            for field, question in request.questions.items():
                if question.type == "choice":
                    options = list(question.criteria)
                    answers[field] = options[self._encoder.compute_logits(request.image, options).argmax()]
                elif request.proposed_class:
                    other_classes = [name for name in request.classes if name != request.proposed_class]
                    if not other_classes:
                        raise UserError(f"{self.name} compares classes, and there is only one")
                    logits = self._encoder.compute_logits(
                        request.image, [request.proposed_class, *other_classes]
                    )
                    answers[field] = compute_first_probability(logits)
        return Reply(msgspec.json.encode(answers).decode())


def compute_first_probability(logits: NDArray[np.floating]) -> float:
    """Return the posterior of the first of `logits`, with prior 0.5 and the rest sharing 0.5."""
    weights = np.exp(logits.astype(np.float64) - logits.max())
    return float(weights[0] / (weights[0] + weights[1:].mean()))


class Encoder:
    """The model, with a cache of every name's embedding and of the last image's."""

    def __init__(self, name: str) -> None:
        with require_extra("siglip"):
            import torch
            from transformers import AutoModel, AutoProcessor

            from visverify.judging.judges.local.models import suppress_warnings

        try:
            with suppress_warnings():
                self._processor, model = AutoProcessor.from_pretrained(name), AutoModel.from_pretrained(name)
        except (OSError, ValueError) as error:
            raise UserError(f"{name}: {summarize_error(str(error))}") from error
        self._model = model.requires_grad_(False).to(torch.accelerator.current_accelerator(True) or "cpu")
        self._name_embeddings: dict[str, NDArray[np.float32]] = {}
        self._get_image_embedding = lru_cache(maxsize=1)(self._encode_image)

    def compute_logits(self, image: bytes, names: Sequence[str]) -> NDArray[np.float32]:
        uncached_names = [name for name in names if name not in self._name_embeddings]
        for start in range(0, len(uncached_names), TEXT_BATCH):
            batch = uncached_names[start : start + TEXT_BATCH]
            self._name_embeddings.update(zip(batch, self._encode_names(batch), strict=True))
        cosines = np.stack([self._name_embeddings[name] for name in names]) @ self._get_image_embedding(image)
        return cosines * self._model.logit_scale.exp().item()

    def _encode_names(self, names: Sequence[str]) -> NDArray[np.float32]:
        texts = [TEMPLATE.format(name.lower()) for name in names]
        inputs = self._processor(
            text=texts, padding="max_length", max_length=TEXT_TOKENS, truncation=True, return_tensors="pt"
        )
        features = self._model.get_text_features(**inputs.to(self._model.device))
        return _normalize_rows(features.pooler_output.float().cpu().numpy())

    def _encode_image(self, image: bytes) -> NDArray[np.float32]:
        inputs = self._processor(images=images.decode_image(image), return_tensors="pt")
        features = self._model.get_image_features(**inputs.to(self._model.device))
        return _normalize_rows(features.pooler_output.float().cpu().numpy())[0]


def _normalize_rows(vectors: NDArray[np.float32]) -> NDArray[np.float32]:
    return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)
