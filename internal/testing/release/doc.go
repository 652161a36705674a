// Package release has only tests, of the project as a user meets it: its
// exported API, its module, and the code and links in its documentation.
package release
