// Package trade holds only tests: those that need a buyer and a seller
// together. They run on a simulated clock, so hours of faults take seconds.
package trade
