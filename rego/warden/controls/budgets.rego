package warden.controls

import data.warden.call

deny contains {
	"code": "budget_exceeded",
	"message": $"This call would exceed the budget of {limit} in {budget.window.text} {_describe_dimensions(budget)}.",
	"ref": $"{index}",
} if {
	some index, budget in call.tool.budgets
	limit := _get_exceeded_limit(budget, input.usage.budgets[index])
}

# A budget that cannot be applied is not exceeded, so these reasons have codes that do not degrade the agent.
deny contains object.union(reason, {"ref": $"{index}"}) if {
	some index, budget in call.tool.budgets
	reason := _get_inapplicable_reason(budget, index)

	# This check is last because the expressions above rarely succeed.
	not _is_invalid_payment # regal ignore:non-loop-expression
}

_get_exceeded_limit(budget, used) := $"{budget.count} calls" if {
	used.count >= budget.count
	is_number(used.count)
} else := limit.text if {
	limit := budget.value[input.payment.currency]
	used.minor + input.payment.minor > limit.minor
} else := $"{budget.total.text} over all currencies" if {
	used.total_with_call > budget.total.minor
	is_number(used.total_with_call)
}

_get_inapplicable_reason(budget, index) := {
	"code": "malformed_input",
	"message": "The policy input lacks the usage of a budget. Tell Warden's operator.",
} if {
	not _has_usage(index)
} else := {
	"code": "currency_not_budgeted",
	"message": $"A budget of this tool has no limit in {input.payment.currency}, so it cannot pay in that currency.",
} if {
	limits := budget.value
	not limits[input.payment.currency]
} else := {
	"code": "rate_missing",
	"message": $"A budget of this tool is kept in {currency}, and the policy lacks a rate to convert payments into it.",
} if {
	currency := budget.total.currency
	not _has_converted_total(index)
}

_has_usage(index) if {
	used := input.usage.budgets[index]
	is_number(used.count)
	is_number(used.minor)
}

_has_converted_total(index) if is_number(input.usage.budgets[index].total_with_call)

_describe_dimensions(budget) := concat(" ", ["for each", concat(" and ", budget.per)]) if {
	count(budget.per) > 0
} else := "that all agents share"
