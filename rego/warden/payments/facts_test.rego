package warden.payments_test

import data.warden.fixtures_test as f

test_a_missing_or_mistyped_fact_is_named if {
	every fact in ["account", "payee"] {
		f.check_call(json.remove(f.payment, [["facts", fact]]), {}) == {$"deny missing_fact {fact}"}
		f.check_call(f.payment, {"facts": {fact: null}}) == {$"deny missing_fact {fact}"}
	}
}

test_a_missing_or_mistyped_field_is_named if {
	every field in [["account", "currency"], ["payee", "exists"], ["payee", "name"]] {
		named := {$"deny missing_fact {field[0]}.{field[1]}"}
		f.check_call(json.remove(f.payment, [array.concat(["facts"], field)]), {}) == named
		f.check_call(f.payment, {"facts": {field[0]: {field[1]: null}}}) == named
		f.check_call(f.payment, {"facts": {field[0]: {field[1]: 1}}}) == named
	}
}

test_a_blank_name_is_missing if {
	f.check_call(f.payment, {"facts": {"payee": {"name": " "}}}) == {"deny missing_fact payee.name"}
}

test_a_fact_that_the_gate_could_not_read_is_named if {
	f.check_call(json.remove(f.invoiced, ["/payment/cleared"]), {}) == {"deny missing_fact account.cleared"}
	f.check_call(json.remove(f.invoiced, ["/payment/reference_payee"]), {}) == {"deny missing_fact reference.payee"}
	f.check_call(json.remove(f.invoiced, ["/payment/reference_total"]), {}) == {"deny missing_fact reference.total"}
}

test_funds_are_not_needed_when_their_control_is_off if {
	f.check_under(f.set_action("cleared_funds", "off"), json.remove(f.payment, ["/payment/cleared"]), {}) == set()
}

test_a_reference_is_needed_when_required_or_looked_up if {
	f.check_under(f.set_tool("pay", {"require_reference": true}), f.payment, {}) == {"deny missing_fact reference"}
	f.check_call(f.payment, {"facts": {"reference": null}}) == {"deny missing_fact reference"}
}
