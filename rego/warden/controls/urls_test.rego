package warden.controls_test

import data.warden.fixtures_test as f

_url_rule := {"arg": "/url", "domains": ["a.example", "*.b.example"], "schemes": ["https"]}

_url_policy := f.set_tool("read", {"urls": [_url_rule]})

_check_url(parsed) := f.check_under(_url_policy, f.read, {"urls": [url]}) if {
	url := object.union({"rule": 0, "scheme": "https"}, parsed)
}

test_listed_hosts_are_allowed if {
	_check_url({"host": "a.example"}) == set()
	_check_url({"host": "x.y.b.example"}) == set()
}

test_other_urls_are_denied if {
	every parsed in [
		{"host": "x.a.example"}, {"host": "b.example"}, {"host": "xb.example"}, {"host": "a.example.test"},
		{"host": "a.example", "scheme": "http"}, {"host": "", "problem": "is not text"},
	] {
		_check_url(parsed) == {"deny url_not_allowed /url"}
	}
}

test_unparsed_urls_are_denied if {
	f.check_under(_url_policy, f.read, {}) == {"deny malformed_input"}
}
