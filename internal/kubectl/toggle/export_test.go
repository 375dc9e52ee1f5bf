package toggle

// Extend gives a module an extension, until undo is called.
func Extend(name string, e Extension) (undo func()) {
	extensions[name] = func() Extension { return e }
	return func() { delete(extensions, name) }
}

// BeImpatient makes a wait give up at the first fault, until undo is called.
func BeImpatient() (undo func()) {
	fresh, old := freshPatience, oldPatience
	freshPatience, oldPatience = 0, 0
	return func() { freshPatience, oldPatience = fresh, old }
}
