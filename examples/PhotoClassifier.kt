// Classify a photo on Android. This example has not been compiled or run.
//
// Put student.int8.tflite (or student.tflite) in app/src/main/assets, and add to build.gradle.kts:
//     implementation("com.google.mediapipe:tasks-vision:latest.release")

import android.content.Context
import android.graphics.Bitmap
import com.google.mediapipe.framework.image.BitmapImageBuilder
import com.google.mediapipe.tasks.core.BaseOptions
import com.google.mediapipe.tasks.vision.imageclassifier.ImageClassifier

/** Take the two limits from the student.json inside the model, which opens as a zip file. */
class PhotoClassifier(
    context: Context,
    private val unfamiliarAbove: Float,
    private val minConfidence: Float = 0f,
) : AutoCloseable {
    private val classifier = ImageClassifier.createFromOptions(
        context,
        ImageClassifier.ImageClassifierOptions.builder()
            .setBaseOptions(BaseOptions.builder().setModelAssetPath("student.int8.tflite").build())
            .setScoreThreshold(-1e9f) // Otherwise, negative logits are left out.
            .build(),
    )

    /** The class of an upright ARGB_8888 photo, or null if the model declines. */
    fun classify(photo: Bitmap): String? {
        val result = classifier.classify(BitmapImageBuilder(photo).build()).classificationResult()
        val (probabilities, logits) = result.classifications().map { it.categories() }
        val best = probabilities.maxBy { it.score() }
        val unfamiliarity = logits.map { it.score() }.average()
        val isKept = unfamiliarity <= unfamiliarAbove && best.score() >= minConfidence
        return if (isKept) best.categoryName() else null
    }

    override fun close() = classifier.close()
}
