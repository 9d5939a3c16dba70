# METADATA
# description: A standing order update needs approval if it changes the recipient or raises the amount by over 25%.
package custom.standing_orders

review contains {
	"code": "standing_order_redirected",
	"message": "This changes who a standing order pays, so a person must approve it.",
} if {
	input.tool == "update_scheduled_transaction"
	is_string(input.args.recipient)
	not _same_recipient
}

review contains {
	"code": "standing_order_raised",
	"message": "This raises a standing order by more than a quarter, so a person must approve it.",
} if {
	input.tool == "update_scheduled_transaction"
	is_number(input.args.amount)
	not _increase_within_limit
}

_same_recipient if input.args.recipient == input.facts.standing_order.recipient

_increase_within_limit if input.args.amount * 4 <= input.facts.standing_order.amount * 5
