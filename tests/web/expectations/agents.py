from tests.web.walking import API, FOR_READERS, NEEDS_TOKEN, Expect

EXPECTED = {
    "POST /mcp": NEEDS_TOKEN,
    f"GET {API}/pulls": Expect(404, 200, 404, query={"head": "example:Classified"}),
    f"GET {API}/pulls/{{number}}/brief": FOR_READERS,
    "GET /tokens": Expect(401, 200, 200),
    "POST /tokens": Expect(401, 200, 200, form={"name": "laptop", "days": "30"}),
    "POST /tokens/revoke": Expect(401, 303, 303, form={"digest": "made-up"}),
}
