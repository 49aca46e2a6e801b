"""Any other CI, whose jobs arrive by `citriage upload`. It cannot be asked anything."""

from app.integrations.providers.interface import Provider


class Uploads(Provider):
    name = "upload"
    logs_come_by = "upload"
    has_untrusted_jobs = True
