package warden.payments_test

import data.warden.fixtures_test as f

test_an_unknown_payee_needs_no_name if {
	unknown := {"facts": {"payee": {"exists": false, "name": null}}}
	f.check_call(f.payment, unknown) == {"deny unknown_payee"}
	f.check_under(f.set_tool("pay", {"unknown_payee": "review"}), f.payment, unknown) == {"review unknown_payee"}
}

test_changed_details_need_approval if {
	f.check_call(f.payment, {"usage": {"payment": {"payee_changed": true}}}) == {"review payee_changed"}
}
