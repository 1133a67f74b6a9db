// Package quiet runs correct programs under concurrent load, with default
// thresholds, and requires that they raise no finding. It has only tests.
package quiet
