"""JSON Schemas for editors, which accept the short forms that the loader accepts."""

import json
from typing import Any

from pydantic.json_schema import GenerateJsonSchema

from coverage_core.skillmap.fields import Section


class _AsTyped(GenerateJsonSchema):
    def model_schema(self, schema: Any) -> dict[str, Any]:
        full = super().model_schema(schema)
        short = getattr(schema["cls"], "short_form", None)
        return {"anyOf": [{"type": ["string", "number"]}, full]} if short else full

    def tuple_schema(self, schema: Any) -> dict[str, Any]:
        several = super().tuple_schema(schema)
        return {"anyOf": [several, several["items"]]} if "items" in several else several

    def str_schema(self, schema: Any) -> dict[str, Any]:
        return super().str_schema(schema) | {"type": ["string", "number"]}  # an id such as 1.10

    def field_title_should_be_set(self, schema: Any) -> bool:
        return False


def schema_text(model: type[Section]) -> str:
    """Return a model's JSON Schema as text, for an editor to check files with."""
    schema = {"$schema": _AsTyped.schema_dialect} | model.model_json_schema(
        schema_generator=_AsTyped
    )
    return json.dumps(schema, indent=2, ensure_ascii=False) + "\n"
