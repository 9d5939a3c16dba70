package warden.controls_test

import data.warden.fixtures_test as f

test_each_field_from_the_gate_is_needed if {
	every path in [
		"/approved", "/usage/calls", "/usage/degraded", "/usage/payment", "/usage/payment/in_flight",
		"/usage/payment/reference_paid", "/usage/payment/unapproved", "/usage/payment/duplicate_of",
		"/usage/payment/payee_changed", "/payment/minor", "/payment/payee", "/payment/identifiers", "/payment/matches",
	] {
		f.check_call(json.remove(f.payment, [path]), {}) == {"deny malformed_input"}
	}
}

test_a_null_count_is_not_below_the_cap if {
	f.check_call(f.read, {"usage": {"calls": null}}) == {"deny malformed_input"}
}

test_a_partial_exposure_is_denied if {
	f.check_call(f.read, {"usage": {"exposure": {"private": true}}}) == {"deny malformed_input"}
	f.check_call(f.read, {"usage": {"exposure": null}}) == {"deny malformed_input"}
}
