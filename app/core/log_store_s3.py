"""Logs in an S3-compatible bucket. Credentials come from the usual AWS variables, files or roles."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from typing import IO, Any

from app.core.errors import LogStoreError, UserError


@dataclass(frozen=True)
class S3Store:
    bucket: str
    prefix: str
    endpoint: str | None
    ca_file: str | None

    def put(self, key: str, content: IO[bytes]) -> None:
        with _asking(self) as client:
            client.upload_fileobj(content, self.bucket, self.prefix + key)

    def get_range(self, key: str, offset: int, size: int) -> bytes:
        span = f"bytes={offset}-{offset + size - 1}"
        with _asking(self) as client:
            try:
                return bytes(client.get_object(Bucket=self.bucket, Key=self.prefix + key, Range=span)["Body"].read())
            except client.exceptions.NoSuchKey:
                raise FileNotFoundError(key) from None

    def delete(self, key: str) -> None:
        with _asking(self) as client:
            client.delete_object(Bucket=self.bucket, Key=self.prefix + key)

    def check(self) -> None:
        client = _client(self)
        try:
            client.head_bucket(Bucket=self.bucket)
        except Exception as error:
            raise UserError(f"Cannot reach the bucket {self.bucket} of CITRIAGE_LOG_STORE_URL: {error}") from None


@contextmanager
def _asking(store: S3Store) -> Iterator[Any]:
    client = _client(store)
    from botocore.exceptions import BotoCoreError, ClientError

    try:
        yield client
    except (BotoCoreError, ClientError) as error:
        raise LogStoreError(f"The log store failed ({type(error).__name__})") from error


@cache
def _client(store: S3Store) -> Any:
    try:
        import boto3
        from botocore.config import Config
    except ImportError:
        raise UserError('An s3:// log store needs boto3: install citriage with its extra, as ".[s3]".') from None
    # Other servers than Amazon's seldom know its newer checksums, or buckets as host names.
    options = {"request_checksum_calculation": "when_required", "response_checksum_validation": "when_required"}
    config = Config(s3={"addressing_style": "path" if store.endpoint else "auto"}, **options)
    return boto3.session.Session().client("s3", endpoint_url=store.endpoint, verify=store.ca_file, config=config)
