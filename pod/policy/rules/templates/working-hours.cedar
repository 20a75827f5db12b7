// Only Monday to Friday, 09:00 to 18:00 in the pod's time zone.
@id("working hours")
permit (principal, action, resource)
when { context.weekday <= 5 && context.hour >= 9 && context.hour < 18 };
