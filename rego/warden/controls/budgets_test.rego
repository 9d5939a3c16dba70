package warden.controls_test

import data.warden.fixtures_test as f

_check_budget(budget, used) := f.check_under(
	f.set_tool("pay", {"budgets": [
		{"per": [], "window": {"text": "1d"}, "count": 100},
		object.union({"per": ["agent"], "window": {"text": "1h"}}, budget),
	]}),
	f.payment,
	{"usage": {"budgets": [{"count": 0, "minor": 0}, object.union({"count": 0, "minor": 0}, used)]}},
)

_total := {"total": {"minor": 900, "text": "EUR 9.00", "currency": "EUR"}}

test_a_count_limit_is_exact if {
	_check_budget({"count": 20}, {"count": 19}) == set()
	_check_budget({"count": 20, "per": []}, {"count": 20}) == {"deny budget_exceeded 1"}
}

test_a_value_limit_is_exact if {
	_check_budget({"value": f.create_usd_limit(500000)}, {"minor": 458000}) == set()
	_check_budget({"value": f.create_usd_limit(500000)}, {"minor": 458001}) == {"deny budget_exceeded 1"}
}

test_a_converted_total_limit_is_exact if {
	_check_budget(_total, {"total_with_call": 900}) == set()
	_check_budget(_total, {"total_with_call": 901}) == {"deny budget_exceeded 1"}
}

test_an_inapplicable_budget_is_not_exceeded if {
	_check_budget({"value": {"JPY": {"minor": 1}}}, {}) == {"deny currency_not_budgeted 1"}
	_check_budget(_total, {}) == {"deny rate_missing 1"}
	_check_budget({"count": 20}, {"count": "19"}) == {"deny malformed_input 1"}
}

test_an_invalid_payment_exceeds_no_budget if {
	policy := f.set_tool("pay", {"budgets": [{"count": 0}]})
	f.check_under(policy, f.payment, {"payment": {"problem": "No amount."}}) == {"deny invalid_payment"}
}
