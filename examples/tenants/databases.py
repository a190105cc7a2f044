"""Two embedded vector databases behind one small interface. Both keep their data in memory."""

import uuid
from collections.abc import Sequence

Found = list[dict[str, str]]


class Qdrant:
    def __init__(self, width: int) -> None:
        from qdrant_client import QdrantClient, models

        self.client, self.models = QdrantClient(":memory:"), models
        self.client.create_collection("notes", models.VectorParams(size=width, distance="Cosine"))

    def add(self, tenant: str, id: str, text: str, vector: Sequence[float]) -> None:
        payload = {"tenant": tenant, "id": id, "text": text}
        point = self.models.PointStruct(id=_key(tenant, id), vector=vector, payload=payload)
        self.client.upsert("notes", [point])

    def delete(self, tenant: str, id: str) -> None:
        self.client.delete("notes", [_key(tenant, id)])

    def search(self, tenant: str | None, vector: Sequence[float], count: int) -> Found:
        only = tenant and self.models.Filter(must=[{"key": "tenant", "match": {"value": tenant}}])
        points = self.client.query_points("notes", vector, query_filter=only, limit=count).points
        return [{"id": point.payload["id"], "text": point.payload["text"]} for point in points]


class Chroma:
    def __init__(self, width: int) -> None:
        import chromadb

        client = chromadb.EphemeralClient(chromadb.Settings(anonymized_telemetry=False))
        self.notes = client.create_collection(f"notes-{uuid.uuid4()}", embedding_function=None)

    def add(self, tenant: str, id: str, text: str, vector: Sequence[float]) -> None:
        self.notes.upsert([_key(tenant, id)], [vector], [{"tenant": tenant, "id": id}], [text])

    def delete(self, tenant: str, id: str) -> None:
        self.notes.delete([_key(tenant, id)])

    def search(self, tenant: str | None, vector: Sequence[float], count: int) -> Found:
        found = self.notes.query([vector], n_results=count, where=tenant and {"tenant": tenant})
        pairs = zip(found["metadatas"][0], found["documents"][0], strict=True)
        return [{"id": about["id"], "text": text} for about, text in pairs]


def _key(tenant: str, id: str) -> str:
    return str(uuid.uuid5(uuid.NAMESPACE_URL, f"{tenant}/{id}"))


DATABASES = {"qdrant": Qdrant, "chroma": Chroma}
