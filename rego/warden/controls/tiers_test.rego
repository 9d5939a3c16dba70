package warden.controls_test

import data.warden.fixtures_test as f

test_high_impact_always_needs_approval if {
	f.check_under(f.set_tool("read", {"tier": "high_impact"}), f.read, {}) == {"review high_impact"}
}

test_a_degraded_agent_needs_approval_only_for_writes if {
	degraded := {"usage": {"degraded": true}}
	f.check_call(f.read, degraded) == set()
	f.check_under(f.set_tool("read", {"tier": "draft"}), f.read, degraded) == set()
	f.check_call(f.payment, degraded) == {"review agent_degraded"}
}
