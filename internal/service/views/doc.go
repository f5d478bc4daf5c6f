// Package views makes the copies of a run that leave something out. Each is built from a list of what
// may be shown, so a field that is added to a run stays hidden until it is listed here.
// Which view a token gets is for package authority to say.
package views
