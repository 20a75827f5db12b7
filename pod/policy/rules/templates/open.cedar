// Anything within the limits.
@id("within the limits")
permit (principal, action, resource);
