package warden.controls_test

import data.warden.fixtures_test as f

_evidence_policy := f.set_tool("read", {"evidence_max_age": {"ms": 1000, "text": "1s"}})

_check_evidence(usage) := f.check_under(_evidence_policy, f.read, {"usage": usage})

test_evidence_must_be_cited if {
	_check_evidence({}) == {"deny evidence_required"}
	_check_evidence({"evidence": {"invalid": 0, "oldest_ms": null}}) == {"deny evidence_required"}
}

test_evidence_must_be_recent_and_from_this_run if {
	_check_evidence({"evidence": {"invalid": 0, "oldest_ms": 1000}}) == set()
	_check_evidence({"evidence": {"invalid": 0, "oldest_ms": 1001}}) == {"deny evidence_stale"}
	_check_evidence({"evidence": {"invalid": 1, "oldest_ms": 0}}) == {"deny evidence_invalid"}
}
