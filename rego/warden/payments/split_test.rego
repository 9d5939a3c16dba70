package warden.payments_test

import data.warden.fixtures_test as f

test_unapproved_payments_add_up_to_the_threshold if {
	f.check_call(f.payment, {"usage": {"payment": {"unapproved": 58000}}}) == set()
	f.check_call(f.payment, {"usage": {"payment": {"unapproved": 58001}}}) == {"review split_payment"}
}

test_a_large_payment_is_not_also_a_split if {
	large := {"payment": {"minor": 100001}, "usage": {"payment": {"unapproved": 1}}}
	f.check_call(f.payment, large) == {"review approval_required"}
}

test_a_verified_invoice_adds_up_only_with_its_own_parts if {
	f.check_call(f.payment, {"usage": {"payment": {"unapproved": 99000, "reference_unapproved": 0}}}) == set()
	parts := {"usage": {"payment": {"unapproved": 99000, "reference_unapproved": 58001}}}
	f.check_call(f.payment, parts) == {"review split_payment"}
}
