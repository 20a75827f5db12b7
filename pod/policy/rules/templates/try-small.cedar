// Up to 100 sats a job until a provider is reputable or has delivered three times.
@id("a small trial")
permit (principal, action, resource)
when { context.price_sats <= 100 };

@id("a proven provider")
permit (principal, action, resource)
when { context.past_purchases >= 3 || (context.anchored && context.reputation >= 50) };
