package warden.controls_test

import data.warden.fixtures_test as f

test_class_and_principal_both_need_the_scope if {
	f.check_call(f.read, {"agent_class": "support"}) == {"deny agent_scope_missing"}
	f.check_call(f.read, {"principal": "bob"}) == {"deny principal_scope_missing"}
}

test_entitlements_replace_principals if {
	f.check_call(f.read, {"entitlements": []}) == {"deny principal_scope_missing"}
	f.check_call(f.read, {"entitlements": null}) == {"deny principal_scope_missing"}
	f.check_call(f.read, {"principal": "carol", "entitlements": ["invoices.read"]}) == set()
}

test_a_bounded_scope_covers_less_than_its_limit if {
	small := {"agent_class": "support", "principal": "bob"}
	f.check_call(object.union(f.payment, small), {"payment": {"minor": 49999}}) == set()
	f.check_call(object.union(f.payment, small), {"payment": {"minor": 50000}}) == {
		"deny scope_limit_exceeded agent_class",
		"deny scope_limit_exceeded principal",
	}
}

test_an_entitlement_can_be_bounded if {
	call := object.union(f.payment, {"entitlements": ["payments.initiate_small"]})
	f.check_call(call, {}) == set()
	f.check_call(call, {"payment": {"minor": 50000}}) == {"deny scope_limit_exceeded principal"}
}

test_a_bounded_scope_covers_no_other_currency if {
	yen := {"agent_class": "support", "payment": {"currency": "JPY"}, "facts": {"account": {"currency": "JPY"}}}
	f.check_call(f.payment, yen) == {"deny scope_limit_exceeded agent_class", "review approval_required"}
}

test_a_bounded_scope_covers_no_tool_without_a_payment if {
	policy := f.set_tool("read", {"scope": "payments.initiate"})
	f.check_under(policy, f.read, {"principal": "bob"}) == {"deny scope_limit_exceeded principal"}
}
