#version 450
// Makes one small triangle for each instance, in rows across the target.
void main() {
    vec2 cell = vec2(gl_InstanceIndex % 16, gl_InstanceIndex / 16 % 16);
    vec2 corner = vec2(gl_VertexIndex & 1, gl_VertexIndex >> 1);
    gl_Position = vec4((cell + corner) / 8.0 - 1.0, 0.0, 1.0);
}
