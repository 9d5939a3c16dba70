package warden.controls_test

import data.warden.fixtures_test as f

_create_exposure(kinds) := {"usage": {"exposure": {kind: seen | some kind in _kinds; seen := kind in kinds}}}

_kinds := ["untrusted", "private", "instructions"]

test_instructions_send_only_writes_to_review if {
	f.check_call(f.read, _create_exposure({"instructions"})) == set()
	f.check_call(f.payment, _create_exposure({"instructions"})) == {"review instructions_in_run"}
	f.check_under(f.set_action("instructions", "off"), f.payment, _create_exposure({"instructions"})) == set()
}

test_sending_out_needs_both_exposures if {
	sends := f.set_tool("read", {"sends_out": true})
	f.check_under(sends, f.read, _create_exposure({"private"})) == set()
	f.check_under(sends, f.read, _create_exposure({"untrusted"})) == set()
	f.check_under(sends, f.read, _create_exposure({"private", "untrusted"})) == {"review exfiltration_risk"}
	f.check_call(f.payment, _create_exposure({"private", "untrusted"})) == set()
}
