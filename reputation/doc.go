// Package reputation scores providers from verified reviews.
//
// A provider can mint any number of verified reviews of itself, so weight
// flows only from anchors: buyers whom the operator trusts, and the viewer.
// docs/ranking.md describes the algorithm and its limits.
//
// The package reads no clock or network. The same reviews, anchors and time
// give bit-identical scores, in any order and on any CPU, so anyone can check
// a ranking. To keep that true, every sum runs in key order, the only
// functions used are those that IEEE 754 rounds exactly, and a product that
// feeds a sum goes through mul.
package reputation
