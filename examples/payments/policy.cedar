permit (principal, action == Action::"customer.lookup", resource);

// Approvers cannot override this. The gateway looks the customer up itself, so
// the agent's word for `verified` counts for nothing.
permit (principal, action == Action::"stripe.refund", resource)
when {
  context.args.amount > 0 &&
  context.args.amount <= 500000 &&
  context.facts.customer.verified
};
