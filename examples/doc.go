// Package examples holds two agents, a buyer and a seller. Its tests run them, and the commands of the guides.
package examples
