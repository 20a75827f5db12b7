// Only the owner and the owner's schedules; the agent buys nothing.
@id("not the agent")
permit (principal, action, resource)
unless { principal == Buyer::"agent" };
