// Only providers with an anchored reputation of 50 or more.
@id("reputable providers")
permit (principal, action, resource)
when { context.anchored && context.reputation >= 50 && !context.let_down };
