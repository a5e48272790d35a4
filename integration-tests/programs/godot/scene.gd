# Draws a lit box with a shadow for ten frames, and prints a hash of the last picture.
extends SceneTree


func _initialize() -> void:
	var camera := Camera3D.new()
	camera.position.z = 3
	var sun := DirectionalLight3D.new()
	sun.shadow_enabled = true
	var box := MeshInstance3D.new()
	box.mesh = BoxMesh.new()
	box.rotation = Vector3(0.5, 0.5, 0)
	for node: Node in [camera, sun, box]:
		root.add_child(node)

	for frame in 10:
		await RenderingServer.frame_post_draw
	print("hash of frame: ", hash(root.get_texture().get_image().get_data()))
	quit()
