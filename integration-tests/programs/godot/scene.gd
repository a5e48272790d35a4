# Draws a lit box with a shadow for ten frames, and prints a hash of the last picture. The variable
# FRAMES gives another length, and SHADER_LOOPS gives the box a shader of that cost. With STUTTER,
# it sleeps for half a second after that frame.
extends SceneTree


func _initialize() -> void:
	var camera := Camera3D.new()
	camera.position.z = 3
	var sun := DirectionalLight3D.new()
	sun.shadow_enabled = true
	var box := MeshInstance3D.new()
	box.mesh = BoxMesh.new()
	box.rotation = Vector3(0.5, 0.5, 0)
	if OS.has_environment("SHADER_LOOPS"):
		box.material_override = costly_material(int(OS.get_environment("SHADER_LOOPS")))
	for node: Node in [camera, sun, box]:
		root.add_child(node)

	for frame in maxi(10, int(OS.get_environment("FRAMES"))):
		await RenderingServer.frame_post_draw
		if OS.get_environment("STUTTER") == str(frame + 1):
			OS.delay_msec(500)
	print("hash of frame: ", hash(root.get_texture().get_image().get_data()))
	quit()


func costly_material(loops: int) -> Material:
	var material := ShaderMaterial.new()
	material.shader = Shader.new()
	material.shader.code = """
		shader_type spatial;
		uniform int loops;
		void fragment() {
			ALBEDO = vec3(UV, 0.3);
			for (int i = 0; i < loops; i++) ALBEDO = sin(ALBEDO.yzx * 1.7 + ALBEDO);
		}"""
	material.set_shader_parameter("loops", loops)
	return material
