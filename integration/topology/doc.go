// Package topology tests poolwatch where more than one server is involved:
// replicas, failovers, poolers, and networks that lose connections.
package topology
