float add(float x, float y) { return x + y; }
