package warden.payments_test

import data.warden.fixtures_test as f

test_the_threshold_is_strict if {
	f.check_call(f.payment, {"payment": {"minor": 100000}}) == set()
	f.check_call(f.payment, {"payment": {"minor": 100001}}) == {"review approval_required"}
}

test_a_currency_without_a_threshold_needs_approval if {
	yen := {"payment": {"currency": "JPY", "minor": 1}, "facts": {"account": {"currency": "JPY"}}}
	f.check_call(f.payment, yen) == {"review approval_required"}
}

test_the_total_of_a_batch_needs_approval if {
	f.check_call(f.payment, {"batch": {"count": 3, "total": {"minor": 100000, "text": "USD 1000.00"}}}) == set()
	batch := {"count": 3, "total": {"minor": 100001, "text": "USD 1000.01"}}
	f.check_call(f.payment, {"batch": batch}) == {"review approval_required total"}
}

test_a_variant_has_its_own_threshold if {
	variant := object.union(f.settings.tools.pay, {"approval_above": f.create_usd_limit(100)})
	policy := f.set_tool("pay#small", variant)
	f.check_under(policy, f.payment, {}) == set()
	f.check_under(policy, f.payment, {"variant": "pay#small"}) == {"review approval_required"}
}
