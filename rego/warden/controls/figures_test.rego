package warden.controls_test

import data.warden.fixtures_test as f

_set_tolerance(absolute, percent) := f.set_tool("read", {"figures": [{
	"arg": "/exposure",
	"source": "store",
	"tolerance": {"absolute": absolute, "percent": percent},
}]})

_create_claim(claimed, actual) := {
	"claimed": ["/exposure"],
	"figures": [{"arg": "/exposure", "source": "store", "claimed": claimed, "actual": actual, "as_of": "noon"}],
}

_mismatch := {"deny figure_mismatch /exposure"}

test_an_absolute_tolerance_is_exact if {
	f.check_under(_set_tolerance("0.1", "0"), f.read, _create_claim("0.4", "0.3")) == set()
	f.check_under(_set_tolerance("0.1", "0"), f.read, _create_claim("0.19", "0.3")) == _mismatch
}

test_a_percentage_is_of_the_actual_value if {
	f.check_under(_set_tolerance("0", "1"), f.read, _create_claim("-202", "-200")) == set()
	f.check_under(_set_tolerance("0", "1"), f.read, _create_claim("-202.01", "-200")) == _mismatch
}

test_an_unreadable_figure_does_not_match if {
	every claimed in [null, "", "none", false] {
		f.check_under(_set_tolerance("1", "1"), f.read, _create_claim(claimed, "0")) == _mismatch
	}
}

test_a_claim_must_be_recomputed if {
	f.check_under(_set_tolerance("0", "0"), f.read, {"claimed": []}) == set()
	f.check_under(_set_tolerance("0", "0"), f.read, {"claimed": ["/exposure"]}) == {"deny figure_unverified /exposure"}
	f.check_under(_set_tolerance("0", "0"), f.read, {}) == {"deny figure_unverified /exposure"}
}
