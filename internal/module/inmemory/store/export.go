package store

import "slices"

// DurableVersion changes with each write that only Export can preserve.
func (s *Store) DurableVersion() uint64 {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.durableVersion
}

// Export returns the objects that could not be derived again, kind by kind.
func (s *Store) Export() []Object {
	s.mu.Lock()
	defer s.mu.Unlock()
	var objects []Object
	for _, kind := range Kinds {
		var keys []Key
		for key, e := range s.objects[kind] {
			if e.durable {
				keys = append(keys, key)
			}
		}
		slices.SortFunc(keys, Key.compare)
		for _, key := range keys {
			objects = append(objects, s.at(key).object)
		}
	}
	return objects
}

// Import adds an object that an earlier store exported. Only its resourceVersion changes.
func (s *Store) Import(obj Object) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	_, err := s.put(KeyOf(obj), obj, Durable)
	return err
}
