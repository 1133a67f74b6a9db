// Package detect turns what the instrument package sees into findings, and
// delivers them. Findings never close, cancel or retry anything.
//
// Applications use it through the poolwatch package.
package detect
