// Package release has only tests, of the project as a user meets it: its
// exported API, earlier releases' programs, and the code and links in its documentation.
package release
