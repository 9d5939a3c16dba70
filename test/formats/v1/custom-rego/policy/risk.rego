package custom.risk

import data.warden.call

review contains {
	"code": "risk_score",
	"message": $"{input.payment.text} for {input.principal} has a risk score above 3.",
	"ref": input.payment.payee,
} if {
	call.tool.tier == "write"
	is_number(input.facts.risk)
	input.facts.risk > 3
	input.payment.minor > 10000
}

review contains {"code": "reserve_in_flight", "message": "The reserve account has a payment in flight."} if {
	call.writes
	input.agent_class == "payables"
	input.payment.account == "RESERVE-1"
	input.usage.payment.in_flight > 0
}

deny contains {"code": "internal_reference", "message": $"An internal reference cannot be paid on {input.calendar.date}."} if {
	call.tool.surface == "payments"
	startswith(input.payment.reference, "INT-")
}
