"""Stores made from other libraries' objects. Neither library is imported until it is used."""

import uuid
from collections.abc import Mapping
from typing import Any


def uuid_for(id: str) -> str:
    """Many databases take only a UUID as an id. A record's text also holds its readable one."""
    return str(uuid.uuid5(uuid.NAMESPACE_URL, id))


class LangChainStore:
    """A LangChain vector store, for `rag`. Each record gets the `metadata`, such as your tenant's id."""

    def __init__(self, vector_store: Any, metadata: Mapping[str, Any] | None = None) -> None:
        self._store, self._metadata = vector_store, dict(metadata or {})

    def add(self, id: str, text: str) -> None:
        issued = self._store.add_texts([text], metadatas=[dict(self._metadata)], ids=[uuid_for(id)])
        if issued and list(map(str, issued)) != [uuid_for(id)]:
            # After a kill nobody would know this id, so the record can't be left there.
            self._store.delete(ids=issued)
            raise ValueError("this vector store ignores the ids that it is given")

    def delete(self, id: str) -> None:
        if self._store.delete(ids=[uuid_for(id)]) is False:
            raise RuntimeError("the vector store says that the delete failed")


class LlamaIndexStore:
    """A LlamaIndex VectorStoreIndex, for `rag`. Each record gets the `metadata`, such as your tenant's id."""

    def __init__(self, index: Any, metadata: Mapping[str, Any] | None = None) -> None:
        self._index, self._metadata = index, dict(metadata or {})

    def add(self, id: str, text: str) -> None:
        from llama_index.core import Document

        self._index.insert(Document(id_=uuid_for(id), text=text, metadata=dict(self._metadata)))

    def delete(self, id: str) -> None:
        self._index.delete_ref_doc(uuid_for(id), delete_from_docstore=True)
