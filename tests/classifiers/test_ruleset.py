import pytest

from classifiers.examples import faults
from classifiers.literals import required_literals
from classifiers.ruleset import MAX_CONFIG_BYTES, RuleError, builtin_rules, parse_config, rules_with

SEATS = {"id": "team/seats", "pattern": r"no seats on (?P<server>\w+)", "verdict": "infra"}
CMAKE = "CMake 3.10 or higher is required.  You are running version 3.5.1"


@pytest.mark.parametrize("rule", builtin_rules().rules, ids=lambda rule: rule.id)
def test_builtin_rule(rule):
    assert rule.match and rule.no_match
    assert list(faults(rule, builtin_rules())) == []
    assert min(len(literal.encode()) for literal in required_literals(rule.pattern)) >= 3


def test_a_team_adds_a_rule_that_wins_over_a_builtin_one(classify):
    rules = rules_with({"rule": [SEATS | {"remedy": "Restart {server}. Use {{braces}}."}], "other": 1})
    (finding,) = classify("RuntimeError: no seats on lic1", rules).findings
    assert (finding.verdict, finding.facts, finding.remedy) == (
        "infra",
        {"server": "lic1"},
        "Restart lic1. Use {braces}.",
    )


def test_a_sentence_with_a_missing_fact_is_left_out(classify):
    rule = SEATS | {"details": [r"ask (?P<who>\w+)"], "remedy": "Restart it. Ask {who}."}
    rules = rules_with({"rule": [rule]})
    assert classify("no seats on lic1", rules).findings[0].remedy == "Restart it."
    assert classify("no seats on lic1\n  please ask\n  ops", rules).findings[0].remedy == "Restart it. Ask ops."


def test_an_override_keeps_what_it_does_not_mention(classify):
    rules = rules_with({"rule": [{"id": "cmake/version-too-old", "verdict": "infra"}]})
    assert classify(CMAKE, rules).verdict == "infra"
    assert "3.5.1" in classify(CMAKE, rules).findings[0].remedy
    assert classify(CMAKE).verdict == "legit"


@pytest.mark.parametrize("glob", ["cmake/version-too-old", "cmake/*", "*"])
def test_switching_off(classify, glob):
    assert classify(CMAKE, rules_with({"disable_rules": [glob]})).findings[0].rule is None


@pytest.mark.parametrize(
    ("change", "fault"),
    [
        ({"pattern": "seats("}, "not valid RE2"),
        ({"pattern": "seats(?!x)"}, "look-around"),
        ({"pattern": r"seats|\d+"}, "fixed characters"),
        ({"pattern": ""}, "`pattern` is missing"),
        ({"pattern": 3}, "must be a string"),
        ({"unless": "["}, "`unless` is not valid"),
        ({"verdict": "upstream"}, "must be one of legit, flaky, infra, unknown"),
        ({"kind": ["build"]}, "`kind`"),
        ({"verdcit": "infra"}, "unknown key `verdcit`"),
        ({"unless": "(?&own_hots)"}, "no fragment"),
        ({"remedy": "Restart {host}."}, "no pattern has a group"),
        ({"match": [{"txt": "x"}]}, "an example"),
    ],
)
def test_a_bad_rule_is_named_with_its_fault(change, fault):
    with pytest.raises(RuleError, match=f"rule team/seats: .*{fault}"):
        rules_with({"rule": [SEATS | change]})


@pytest.mark.parametrize(
    ("config", "fault"),
    [
        ({"rule": SEATS}, "list of tables"),
        ({"rule": [SEATS, SEATS]}, "defined twice"),
        ({"rule": [SEATS] * 501}, "limit is 500"),
        ({"disable_rules": "npm/*"}, "must be a list"),
        ({"disable_rules": ["nmp/*"]}, "matches no rule"),
    ],
)
def test_a_bad_file(config, fault):
    with pytest.raises(RuleError, match=fault):
        rules_with(config)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be"])
@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
def test_a_file_as_editors_save_it(encoding, newline):
    assert parse_config("a = '''x\né'''\n".replace("\n", newline).encode(encoding)) == {"a": "x\né"}


@pytest.mark.parametrize(
    ("data", "fault"),
    [(b"a = ", "not valid TOML"), (b"a = '\xe9'", "not UTF-8"), (b"#" * (MAX_CONFIG_BYTES + 1), "256 KB")],
    ids=["toml", "encoding", "size"],
)
def test_an_unreadable_file(data, fault):
    with pytest.raises(RuleError, match=fault):
        parse_config(data)


@pytest.mark.parametrize(
    ("above", "verdict"), [("seat from lic1", "infra"), ("seat from localhost", "unknown"), ("", "unknown")]
)
def test_a_rule_can_ask_about_the_lines_above(classify, above, verdict):
    rule = {"id": "team/seats", "pattern": "no seats", "verdict": "infra"}
    rules = rules_with({"rule": [rule | {"before": r"seat from \w+", "unless_before": "localhost"}]})
    assert classify(f"start\n{above}\nerror: no seats", rules).verdict == verdict
