#version 450
// A triangle over most of the target, turned a little further for each instance.
layout(location = 0) out vec2 place;

void main() {
    float angle = 2.0944 * gl_VertexIndex + 0.3 * gl_InstanceIndex;
    place = vec2(cos(angle), sin(angle));
    gl_Position = vec4(place, 0.5, 1.0);
}
