from tests.web.walking import FOR_READERS, OPEN, REPO, Expect

_FOR_THE_OPERATOR = Expect(401, 403, 403)

EXPECTED = {
    "GET /": OPEN,
    "GET /docs": OPEN,
    "GET /static": Expect(307, 307, 307),
    "GET /signin": OPEN,
    "POST /signin": Expect(400, 400, 400, form={"token": "wrong"}),
    "GET /signin/github": Expect(303, 303, 303),
    "GET /signin/github/callback": Expect(400, 400, 400, query={"code": "made-up", "state": "made-up"}),
    "POST /signout": Expect(401, 303, 303),
    "GET /setup/start": Expect(403, 403, 403, query={"key": "made-up"}),
    "GET /setup": _FOR_THE_OPERATOR,
    "POST /setup": _FOR_THE_OPERATOR,
    "GET /setup/created": _FOR_THE_OPERATOR,
    "GET /status": _FOR_THE_OPERATOR,
    "GET /try": OPEN,
    "POST /try": Expect(401, 200, 200, form={"text": "error: it broke"}),
    f"GET {REPO}": FOR_READERS,
    f"GET {REPO}/branches": FOR_READERS,
    f"GET {REPO}/pulls": FOR_READERS,
    f"GET {REPO}/pulls/{{number}}": FOR_READERS,
    f"GET {REPO}/pulls/{{number}}/{{verb}}": FOR_READERS,
    # The reader's request is recorded, and refused as a `/ci` command would be.
    f"POST {REPO}/pulls/{{number}}/{{verb}}": Expect(401, 303, 404),
    f"GET {REPO}/commits/{{sha}}": FOR_READERS,
    f"GET {REPO}/jobs/{{job_id}}": Expect(404, 200, 404, query={"q": "error"}),
    f"GET {REPO}/jobs/{{job_id}}/log.txt": FOR_READERS,
    f"GET {REPO}/failures": Expect(404, 200, 404, query={"q": "error"}),
    f"GET {REPO}/failures.csv": FOR_READERS,
    f"GET {REPO}/failures/{{signature}}": FOR_READERS,
    f"GET {REPO}/rules": FOR_READERS,
    f"GET {REPO}/rules/draft": FOR_READERS,
    f"POST {REPO}/rules/draft": Expect(401, 400, 404, form={"pattern": "error"}),
    f"GET {REPO}/runners": FOR_READERS,
    f"GET {REPO}/activity": FOR_READERS,
}
