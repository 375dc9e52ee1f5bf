// Package differential plays random machines, configurations and pod histories
// against the kubelet's real managers, and compares each verdict with the one
// that the model gives for the exporter's report. It has only tests.
package differential
