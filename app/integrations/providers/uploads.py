"""Any other CI, whose jobs arrive by `citriage upload`. It cannot be asked anything."""

from app.integrations.providers.unasked import Unasked

NAME = "upload"
# Begins the id of a job that came with an ordinary token, which any pull request can read.
UNTRUSTED = "untrusted-upload/"
# A log that came with the upload is in the store already.
PROVIDER = Unasked("The upload had no log")
